"""Running commands through the `run_cli` fixture, with a check of their exit status."""


def run_command(run_cli, *arguments):
    """Run a command that must succeed, and return its standard output."""
    status, output, error = run_cli(*arguments)
    assert status == 0, error
    return output


def run_failing_command(run_cli, *arguments):
    """Run a command that must fail with status 1 and a one-line message, and return that line."""
    status, _, error = run_cli(*arguments)
    assert status == 1 and error.count("\n") == 1, error
    return error
