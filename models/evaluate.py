"""`python -m models.evaluate` runs `frnet.evaluate` from this checkout, with no install."""

import sys
from pathlib import Path

if __name__ == "__main__":
    models_folder = Path(__file__).resolve().parent
    sys.path.insert(0, str(models_folder.parent / "python"))
    from frnet.evaluate import main

    main(models_folder)
