"""The agent's process: `python -m phasegate.agent`. The installed service runs it, and `phasegate agent` becomes it.

It does without Typer, which takes memory for as long as the agent lives, and needs a compiled package that an archive
for any builder can't hold.
"""

import argparse
import sys
from pathlib import Path

from phasegate import DEFAULT_STACK
from phasegate.agent import DRAIN_SECONDS
from phasegate.agent.machine.imds import Imds, ImdsError
from phasegate.errors import Unavailable, UserError
from phasegate.pipeline.request import as_pool
from phasegate.pipeline.values import read_option


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m phasegate.agent")
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--pool", required=True)
    parser.add_argument("--name")
    parser.add_argument("--table")
    parser.add_argument("--stack", default=DEFAULT_STACK)
    parser.add_argument("--drain-seconds", type=int, default=DRAIN_SECONDS)
    parser.add_argument("--isolated", action="store_true", help="needs the units that the install command writes")
    options = parser.parse_args()
    pool, imds, identity = read_option("--pool", as_pool, options.pool), Imds(), None
    if options.name is not None:
        builder = f"ext-{read_option('--name', as_pool, options.name)}"
    else:
        try:
            identity = imds.identity()
        except ImdsError as error:
            raise Unavailable(f"{error}. Off EC2, start the agent with --name NAME.") from None
        builder = identity.instance_id

    # boto3 is slow to import, and off EC2 the answer must come within 3 s.
    from phasegate.agent.service import serve
    from phasegate.aws.failures import explain

    try:
        serve(
            builder,
            identity,
            imds,
            options.workdir,
            pool,
            options.stack,
            options.table,
            options.drain_seconds,
            options.isolated,
        )
    except Exception as error:
        raise explain(error) or error from None


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        print(f"phasegate: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
