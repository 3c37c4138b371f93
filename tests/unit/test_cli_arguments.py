import pytest

from mutan.cli import main


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("train", "--rate=-1"),
        ("train", "--rate=0"),
        ("distil", "--rate=0"),
        ("train", "--weight-decay=nan"),
        ("train", "--epochs=inf"),
        ("train", "--epochs=0"),
        ("train", "--rank-loss=much"),
        ("distil", "--steps=-3"),
    ],
)
def test_an_invalid_number_is_refused_with_its_option_and_value(command, option, capsys):
    with pytest.raises(SystemExit):
        main([command, "rows.jsonl", "--photos", "photos", "--out", "out", option])
    name, value = option.split("=")
    message = capsys.readouterr().err.splitlines()[-1]
    assert f"argument {name}: must be" in message and f"got '{value}'" in message
