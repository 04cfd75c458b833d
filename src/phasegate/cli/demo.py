"""`phasegate demo`."""


def demo() -> None:
    """Show a job finish sooner, a build stop and resume, and a risky change held, on a local cloud."""
    from phasegate.local.demo import run_demo

    run_demo()
