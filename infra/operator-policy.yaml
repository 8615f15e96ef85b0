AWSTemplateFormatVersion: "2010-09-09"
Description: A policy that allows every retether command but deploy and verify. Whoever has it can route traffic.

Parameters:
  Stack:
    Description: The name of retether's stack in this account and Region.
    Type: String
    Default: retether

Resources:
  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: !Sub Operate ${Stack} in ${AWS::Region}
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: FindTheStack
            Effect: Allow
            Action: [cloudformation:DescribeStacks, cloudformation:ListStackResources]
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${Stack}/*
          - Sid: ReadTheFleet
            Effect: Allow
            Action:
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeAutoScalingInstances
              - autoscaling:DescribeTrafficSources
              - ec2:DescribeAccountAttributes
              - ec2:DescribeClassicLinkInstances
              - ec2:DescribeInstances
              - ec2:DescribeInternetGateways
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
              - ec2:DescribeVpcClassicLink
              - ec2:DescribeVpcs
              - ecs:DescribeServices
              - ecs:ListClusters
              - ecs:ListServices
              - elasticloadbalancing:DescribeInstanceHealth
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
            Resource: "*"
          - Sid: ListManifests
            Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub
              - arn:${AWS::Partition}:s3:::${Bucket}
              - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}
          - Sid: PublishAnyManifest
            Effect: Allow
            Action: [s3:DeleteObject, s3:GetObject, s3:PutObject]
            Resource: !Sub
              - arn:${AWS::Partition}:s3:::${Bucket}/manifests/*
              - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}
          - Sid: HoldsAndHistory
            Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
            Resource: !Sub
              - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
              - Table: {Fn::ImportValue: !Sub "${Stack}-Table"}
          - Sid: AskTheWorkerToLook
            Effect: Allow
            Action: sqs:SendMessage
            Resource: {Fn::ImportValue: !Sub "${Stack}-QueueArn"}
          - Sid: ReconcileAndUndo
            Effect: Allow
            Action:
              - autoscaling:AttachLoadBalancers
              - autoscaling:AttachLoadBalancerTargetGroups
              - autoscaling:DetachLoadBalancers
              - autoscaling:DetachLoadBalancerTargetGroups
              - elasticloadbalancing:DeregisterInstancesFromLoadBalancer
              - elasticloadbalancing:DeregisterTargets
              - elasticloadbalancing:RegisterInstancesWithLoadBalancer
              - elasticloadbalancing:RegisterTargets
            Resource:
              - !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*
              - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
          - Sid: Doctor
            Effect: Allow
            Action:
              - cloudtrail:DescribeTrails
              - cloudtrail:GetEventSelectors
              - cloudtrail:GetTrailStatus
              - events:DescribeRule
              - events:ListTargetsByRule
              - lambda:GetEventSourceMapping
            Resource: "*"
          - Sid: DoctorInTheStack
            Effect: Allow
            Action: [sns:ListSubscriptionsByTopic, sqs:GetQueueAttributes]
            Resource:
              - Fn::ImportValue: !Sub "${Stack}-DeadLetterQueueArn"
              - Fn::ImportValue: !Sub "${Stack}-TopicArn"
          # By tag, since CloudFormation shortens names, and the take-back function may not exist.
          - Sid: DoctorReadsTheFunctions
            Effect: Allow
            Action: [lambda:GetFunction, lambda:ListTags]
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:*
            Condition:
              StringEquals:
                aws:ResourceTag/aws:cloudformation:stack-name: !Ref Stack
          - Sid: InvokeByHand
            Effect: Allow
            Action: lambda:InvokeFunction
            Resource:
              - !Sub
                - arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Audit}
                - Audit: {Fn::ImportValue: !Sub "${Stack}-AuditFunction"}
              - !Sub
                - arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Sweep}
                - Sweep: {Fn::ImportValue: !Sub "${Stack}-SweepFunction"}
          - Sid: FetchLargeReports
            Effect: Allow
            Action: s3:GetObject
            Resource: !Sub
              - arn:${AWS::Partition}:s3:::${Bucket}/reports/*
              - Bucket: {Fn::ImportValue: !Sub "${Stack}-Bucket"}

Outputs:
  PolicyArn:
    Description: Attach this to the operators' role
    Value: !Ref Policy
