"""`llmpsrl check`."""

from llmpsrl.cli.options import Agents, PromptFolders, Settings, TaskName, read_settings


def check(
    task: TaskName, agents: Agents = None, settings: Settings = None, prompts: PromptFolders = None
) -> None:
    """Validate a task, show its prompts and play it on the mock.

    This spends nothing, stores nothing, and neither resets nor steps a live task.
    """
    from llmpsrl.cli.checkup import show_checkup
    from llmpsrl.runs.config.run_config import make_config

    given = {"agents": agents or None, "set": read_settings(settings), "prompts": prompts or None}
    show_checkup(make_config(task, given))
