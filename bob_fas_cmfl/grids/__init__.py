"""Many runs, and the table that they fill."""
