"""Print pip constraints that hold each dependency at its declared lower bound. `make lowest` runs this."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for listed in (project["dependencies"], *project["optional-dependencies"].values()):
    for bound in filter(None, (re.match(r"([\w-]+).*?>=([\d.]+)", line) for line in listed)):
        print("{}=={}".format(*bound.groups()))
