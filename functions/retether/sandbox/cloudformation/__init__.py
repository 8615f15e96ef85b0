"""CloudFormation: stacks are built from the templates that are sent, change sets included."""
