"""The numbers behind one step or one loss value, in a form that a student can check."""
