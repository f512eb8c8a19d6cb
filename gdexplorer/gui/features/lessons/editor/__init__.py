"""The lesson editor: a second window, which captures its pages from the main one."""
