"""What release eb9b9c7 promised.

The files under snapshots/ and stored/ were made by that release. Never edit or regenerate them: a
later release adds files of its own. docs/compatibility.md has the policy.
"""

from support.commands import tokspec  # noqa: F401
