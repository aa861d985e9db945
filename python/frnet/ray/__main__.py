"""Labels a folder of recordings on a Ray cluster. Any option of `frnet segment` may follow."""

import argparse
import json

from frnet._arguments import positive, run
from frnet.ray import label_folder


def resource(text: str) -> tuple[str, float]:
    name, _, amount = text.partition("=")
    return name, float(amount or 1)


def main() -> int:
    parser = argparse.ArgumentParser("python -m frnet.ray", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("folder", help="clouds and bags, at any depth; give it first")
    add("-o", "--output", required=True, metavar="FOLDER")
    add("--actors", type=positive, metavar="N", help="by default, as many as there is room for")
    add("--threads", type=positive, default=1, metavar="N", help="for each actor (1)")
    add("--gpus-per-actor", type=float, default=0, metavar="SHARE", help="1, or 0.5 to share (0)")
    add(
        "--resource",
        type=resource,
        action="append",
        default=[],
        metavar="NAME[=AMOUNT]",
        help="what else each actor takes, such as TTNPU for a p150",
    )
    add("--retries", type=int, default=2, metavar="N", help="for each input (2)")
    add("--json", action="store_true", help="print the summary as JSON")
    add("-q", "--quiet", dest="progress", action="store_false", help="show no progress bar")
    own, for_segment = parser.parse_known_args()
    # The others are named as the keywords of `label_folder`.
    keywords = vars(own)
    is_json, resources = keywords.pop("json"), dict(keywords.pop("resource"))
    report = label_folder(arguments=for_segment, resources=resources, **keywords)
    print(json.dumps(report.to_dict(), indent=2) if is_json else report)
    return 0 if report.ok else 1


if __name__ == "__main__":
    run(main)
