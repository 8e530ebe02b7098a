"""Every kind of labels, as it is told apart in a saved file."""

from collections.abc import Mapping
from typing import Any

from tabrl.problems.spaces import serialization
from tabrl.problems.spaces.columns import Combinations
from tabrl.problems.spaces.discovered import Discovered
from tabrl.problems.spaces.intervals import Binned, Intervals
from tabrl.problems.spaces.keys import keys_from_json
from tabrl.problems.spaces.labels import Labels, Listed, Product, Range


def labels_from_json(saved: Mapping[str, Any]) -> Labels:
    if "met" in saved:
        return Discovered.from_json(keys_from_json(saved["by"], labels_from_json), saved["met"])
    if "bins" in saved:
        return Binned([Intervals(*part) for part in saved["bins"]], saved["array"], saved["names"])
    if "parts" in saved:
        return Product([labels_from_json(part) for part in saved["parts"]], saved["keys"], saved["array"])
    if "columns" in saved:
        return Combinations.from_json(saved)
    if "values" in saved:
        return Listed(serialization.decode_all(saved["values"]), saved["names"])
    return Range(saved["size"], saved["start"])
