variable "package" {
  description = "The folder that `retether package FOLDER` wrote."
  type        = string

  validation {
    condition     = length(fileset(var.package, "????????????????.{zip,json}")) == 2
    error_message = "The folder must hold exactly one release. Run: retether package FOLDER."
  }
}

variable "name" {
  description = "The stack's name. With another than retether, commands need --stack."
  type        = string
  default     = "retether"
}

variable "parameters" {
  description = "The stack's parameters, such as AlertEmail. Those left out have their defaults."
  type        = map(string)
  default     = {}
}

variable "tags" {
  description = "Tags for the stack, its resources and the bucket that holds the code."
  type        = map(string)
  default     = {}
}
