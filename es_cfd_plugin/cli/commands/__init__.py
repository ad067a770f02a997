"""One module for each command; its `command` is registered under the module's name."""
