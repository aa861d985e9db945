"""Keywords, whether the command's options or the model's, as words for `frnet segment`."""

import difflib
import functools
import json
import re
from collections.abc import Mapping
from typing import Any

from frnet._command import output_of
from frnet._options import PARAMETER_OF, ModelOptions, plain_value

OTHER_NAMES = {"parameter_files": "params"}
REPEATED_OPTIONS = ("params", "param")


def as_words(options: Mapping[str, Any]) -> list[str]:
    known = {*takes_value(), *ModelOptions.__annotations__, *OTHER_NAMES}
    words = []
    for given, value in options.items():
        keyword = given.replace(".", "_")
        if keyword not in known:
            [nearest] = difflib.get_close_matches(keyword, known, n=1, cutoff=0)
            raise TypeError(f"there is no keyword `{given}`; the nearest is `{nearest}`")
        plain = plain_value(value)
        if plain is NotImplemented:
            raise TypeError(f"{given} is {value!r:.80}; give a number, a string or a list of those")
        if plain is not None:
            words += words_for(OTHER_NAMES.get(keyword, keyword), plain)
    return words


def words_for(keyword: str, value: Any) -> list[str]:
    # An option cannot turn off what a parameter file has turned on.
    is_off = value is False or value == []
    if keyword in ModelOptions.__annotations__ and (is_off or keyword not in takes_value()):
        if keyword == "filter_classes" and isinstance(value, str):
            value = [value]
        return [f"--param={PARAMETER_OF[keyword]}:={json.dumps(value, ensure_ascii=False)}"]

    option = "--" + keyword.replace("_", "-")
    if isinstance(value, bool) == takes_value()[keyword]:
        wanted = "a value" if takes_value()[keyword] else "True or False"
        raise TypeError(f"{keyword} is {value!r:.80}; give {wanted}")
    if value is False:
        return [f"--no-{option[2:]}"] if f"no_{keyword}" in takes_value() else []
    if value is True:
        return [option]
    items = value if isinstance(value, list) else [value]
    if keyword in REPEATED_OPTIONS:
        return [f"{option}={item}" for item in items]
    return [f"{option}={','.join(map(str, items))}"]


@functools.cache
def takes_value() -> dict[str, bool]:
    """For each option of the command, by its keyword. The command's help is the one list of them."""
    listed = re.findall(r"(?m)^ {2}(?:-\w,| {3}) --([\w-]+)( <)?", output_of("segment", "--help"))
    return {name.replace("-", "_"): bool(value) for name, value in listed if name != "help"}
