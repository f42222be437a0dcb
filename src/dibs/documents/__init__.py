"""What people and programs write and read: job specs, policies, scenarios, and the JSON that goes back."""
