locals {
  release = trimsuffix(one(fileset(var.package, "????????????????.zip")), ".zip")
}

resource "aws_s3_bucket" "code" {
  bucket_prefix = "retether-releases-"
  tags          = var.tags
}

resource "aws_s3_object" "code" {
  bucket = aws_s3_bucket.code.id
  key    = "${local.release}.zip"
  source = "${var.package}/${local.release}.zip"

  lifecycle {
    # An upgrade that fails rolls back to the earlier zip, so that must outlast the upgrade.
    create_before_destroy = true
    # The key names the content. Where the folder lies differs from one machine to the next.
    ignore_changes = [source]
  }
}

resource "aws_cloudformation_stack" "retether" {
  name          = var.name
  template_body = file("${var.package}/${local.release}.json")
  parameters    = merge(var.parameters, { CodeBucket = aws_s3_object.code.bucket })
  capabilities  = ["CAPABILITY_IAM"]

  # `retether deploy` leaves a stack with this tag alone.
  tags = merge(var.tags, { "retether:managed-by" = "Terraform" })
}
