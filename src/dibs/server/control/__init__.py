"""Controllers: each server launches and watches the jobs that it is given, through its own back ends."""
