"""The session and the playhead: the state that every view shows."""
