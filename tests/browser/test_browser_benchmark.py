import re

from benchmarks import browser as benchmark
from benchmarks.common import run_server


def test_browser_benchmark_reports_every_timing(browser, url, capsys):
    with run_server("-c", benchmark.NO_OP_APP) as (no_op_url, _, _), browser.new_context() as context:
        benchmark.run_benchmark(context.new_page(), url, no_op_url, click_count=2)
    timings = re.findall(r"([\d.]+) m?s\b", capsys.readouterr().out)
    assert len(timings) == 12 and all(float(timing) > 0 for timing in timings)
