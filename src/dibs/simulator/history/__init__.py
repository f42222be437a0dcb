"""A site's own past jobs as a workload: `runs` is what each did, `arrivals` what it asks again, `reading` the whole."""
