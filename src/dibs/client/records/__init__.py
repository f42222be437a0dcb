"""What the API answers, with types. A test holds these to the OpenAPI document."""
