import click
import pytest
from test_docs import commands

from hebspace_cli.cli.main import cli

FLOATS = [
    pytest.param(option, id=f"{case.values[0]} {option.opts[-1]}")
    for case in commands(cli)
    for option in case.values[1].params
    if isinstance(option.type, click.types.FloatParamType)
]


@pytest.mark.parametrize("option", FLOATS)
def test_a_float_option_takes_only_finite_numbers(option):
    assert option.type("0.5", option) == 0.5
    for value in ("nan", "-NaN", "inf", "-inf", "1e999"):
        with pytest.raises(click.BadParameter):
            option.type(value, option)
