import asyncio
import os

from benchmarks import load
from tests.support.paths import CAT


def test_each_load_scenario_runs_at_a_small_size(url):
    async def run_scenarios():
        async with load.AppClient(url) as client:
            await load.check_isolation(client, range(2))
            await load.send_concurrently(client, CAT.read_bytes(), 2, as_data_url=True)
            throughput = await load.measure_throughput(client, images_per_visitor=1, visitor_count=2)
            return throughput, await load.measure_arrival_latencies(client, visitor_count=2, window_seconds=0)

    throughput, latencies = asyncio.run(run_scenarios())
    assert throughput > 0 and len(latencies) == 2 and load.read_peak_megabytes(os.getpid()) > 100
