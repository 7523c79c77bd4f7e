"""python -m feedfs export-model NAME -o FILE"""

import argparse
import sys

from . import export_model


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m feedfs")
    export = parser.add_subparsers(required=True, dest="command").add_parser(
        "export-model", help="save a timm or torchvision model for 'feedfs embed'"
    )
    export.add_argument("name", help="such as resnet18.a1_in1k, or torchvision/resnet18")
    export.add_argument("-o", "--output", required=True, metavar="FILE")
    export.add_argument("--image-size", type=int, metavar="N", help="in place of the model's own")
    export.add_argument("--untrained", action="store_true", help="with random weights, and no download")
    given = parser.parse_args()
    try:
        export_model(given.name, given.output, pretrained=not given.untrained, image_size=given.image_size)
    except ImportError as error:
        sys.exit(f"feedfs: error: {error}; install it, as with: pip install timm")
    except (ValueError, OSError, RuntimeError) as error:
        sys.exit(f"feedfs: error: cannot export {given.name} to {given.output}: {error}")


if __name__ == "__main__":
    main()
