import ast
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mutan.publish.files import EXCLUDED_FROM_SPACE
from tests.support.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RUNTIME_REQUIREMENTS = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["zerogpu"]
ALL_REQUIREMENTS = RUNTIME_REQUIREMENTS + PROJECT["optional-dependencies"]["dev"]
FIRST_PARTY_MODULES = {"benchmarks", "demo", "mutan", "tests"}
get_distributions_by_module = cache(packages_distributions)


def read_requirements(name):
    return [line for line in (ROOT / name).read_text().splitlines() if line and not line.startswith("#")]


def list_sources(*directories):
    return [ROOT / "app.py", *(path for directory in directories for path in (ROOT / directory).rglob("*.py"))]


def list_space_sources():
    excluded_paths = [ROOT / "mutan" / name for name in EXCLUDED_FROM_SPACE]
    return [path for path in list_sources("mutan", "demo") if not any(map(path.is_relative_to, excluded_paths))]


def list_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


@pytest.mark.parametrize(
    ("sources", "requirements"),
    [
        pytest.param(list_sources("mutan", "demo"), RUNTIME_REQUIREMENTS, id="package"),
        pytest.param(list_sources("tests", "benchmarks"), ALL_REQUIREMENTS, id="dev extra"),
        pytest.param(list_space_sources(), read_requirements("requirements.txt"), id="Space"),
    ],
)
def test_every_direct_import_is_declared(sources, requirements):
    declared = {canonicalize_name(Requirement(line).name) for line in requirements}
    undeclared = {
        (module, str(path.relative_to(ROOT)))
        for path in sources
        for module in set(list_imported_modules(path)) - FIRST_PARTY_MODULES - sys.stdlib_module_names
        if declared.isdisjoint(map(canonicalize_name, get_distributions_by_module().get(module, [module])))
    }
    assert undeclared == set()


def test_the_lock_holds_only_exact_versions_and_satisfies_every_requirement():
    lines = read_requirements("requirements.lock")
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]*)?", line)] == []
    pins = [line.split(" ;")[0].split("==") for line in lines]
    for requirement in map(Requirement, ALL_REQUIREMENTS):
        versions = [version for name, version in pins if name == canonicalize_name(requirement.name)]
        assert versions and all(map(requirement.specifier.contains, versions)), f"Run `make lock` for {requirement}"
