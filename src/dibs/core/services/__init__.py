"""Services: how many replicas there should be, which of them go, and the leases that keep a busy one."""
