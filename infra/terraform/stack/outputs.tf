output "stack_name" {
  description = "What commands take as --stack."
  value       = aws_cloudformation_stack.retether.name
}

output "bucket" {
  description = "The bucket that holds the manifests, under manifests/."
  value       = aws_cloudformation_stack.retether.outputs["Bucket"]
}

output "topic_arn" {
  description = "The SNS topic of alerts and alarms."
  value       = aws_cloudformation_stack.retether.outputs["TopicArn"]
}

output "outputs" {
  description = "Every output of the stack."
  value       = aws_cloudformation_stack.retether.outputs
}
