AWSTemplateFormatVersion: "2010-09-09"
Description: A policy that lets a pipeline check its plans and publish one retether manifest, its own.

Parameters:
  Manifest:
    Description: What the pipeline passes as --name, without a suffix.
    Type: String
    AllowedPattern: '\w[\w.-]*(/\w[\w.-]*)*'
    ConstraintDescription: takes letters, digits and . _ - /
  Stack:
    Description: The name of retether's stack in this account and Region.
    Type: String
    Default: retether
  TakeBackFrom:
    Description: >-
      ARNs of this state's target groups, Classic load balancers and Auto Scaling groups, with commas
      between. Each may hold *. It lets `retether terraform apply` take back repairs there, and so
      lets the pipeline remove any of their links. Leave it empty if the role can already.
    Type: String
    Default: ""
    AllowedPattern: '(arn:aws[a-z-]*:(autoscaling|elasticloadbalancing):[^,]+(,(?=arn:)|$))*'
    ConstraintDescription: takes Auto Scaling and load balancing ARNs, with only a comma between them

Conditions:
  TakesBack: !Not [!Equals [!Ref TakeBackFrom, ""]]

Resources:
  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: !Sub Publish ${Manifest} to ${Stack} in ${AWS::Region}
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: FindTheStack
            Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${Stack}/*
          # A removal is churn if any other manifest wants the link, so all of them are read.
          - Sid: ReadEveryManifest
            Effect: Allow
            Action: [s3:GetObject, s3:ListBucket]
            Resource:
              - !Sub
                - arn:${AWS::Partition}:s3:::${Bucket}
                - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}
              - !Sub
                - arn:${AWS::Partition}:s3:::${Bucket}/manifests/*
                - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}
          # Each suffix is spelt out, since web.* would also cover another team's web.eu.yaml.
          - Sid: PublishItsOwn
            Effect: Allow
            Action: [s3:DeleteObject, s3:PutObject]
            Resource:
              - !Sub
                - arn:${AWS::Partition}:s3:::${Bucket}/manifests/${Manifest}.yaml
                - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}
              - !Sub
                - arn:${AWS::Partition}:s3:::${Bucket}/manifests/${Manifest}.yml
                - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}
              - !Sub
                - arn:${AWS::Partition}:s3:::${Bucket}/manifests/${Manifest}.json
                - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}
          - Sid: ReadHoldsAndRepairs
            Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !Sub
              - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
              - Table: {Fn::ImportValue: !Sub "${Stack}-Table"}
          - Sid: PreviewRepairs
            Effect: Allow
            Action:
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeAutoScalingInstances
              - autoscaling:DescribeTrafficSources
              - ec2:DescribeClassicLinkInstances
              - ec2:DescribeInstances
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSecurityGroups
              - ec2:DescribeVpcs
              - elasticloadbalancing:DescribeInstanceHealth
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
            Resource: "*"
          - !If
            - TakesBack
            - Sid: TakeBackRepairs
              Effect: Allow
              Action:
                - autoscaling:DetachLoadBalancers
                - autoscaling:DetachLoadBalancerTargetGroups
                - elasticloadbalancing:DeregisterInstancesFromLoadBalancer
                - elasticloadbalancing:DeregisterTargets
              Resource: !Split [",", !Ref TakeBackFrom]
            - !Ref AWS::NoValue

Outputs:
  PolicyArn:
    Description: Attach this to the pipeline's role, beside what its Terraform needs
    Value: !Ref Policy
