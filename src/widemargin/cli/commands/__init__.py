"""The subcommands of `widemargin`."""
