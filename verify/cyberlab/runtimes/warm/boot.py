"""The first code in a service's interpreter: `python boot.py record|serve ORDERS [COMMAND...]`.

That interpreter need not have this package, and the service must not find it there afterwards.
"""

import os
import sys


def main() -> None:
    if sys.hexversion < 0x030B0000:  # it leaves no record, so the service always starts cold
        os.execvp(sys.argv[3], sys.argv[3:])
    if not sys.flags.safe_path:
        del sys.path[0]

    from importlib.util import module_from_spec, spec_from_file_location
    from pathlib import Path

    spec = spec_from_file_location("cyberlab", Path(__file__).parents[2] / "__init__.py")
    assert spec
    sys.modules["cyberlab"] = module_from_spec(spec)

    from cyberlab.runtimes.warm import program, recorder, template

    for name in [name for name in sys.modules if name.partition(".")[0] == "cyberlab"]:
        del sys.modules[name]
    program.clear_main()
    (recorder.run if sys.argv[1] == "record" else template.serve)(*sys.argv[2:])


if __name__ == "__main__":
    main()
