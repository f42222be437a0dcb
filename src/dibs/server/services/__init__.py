"""Services: declaring and operating them, watching their replicas, and what replicas and visitors ask for."""
