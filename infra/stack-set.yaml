AWSTemplateFormatVersion: "2010-09-09"
Description: Rolls retether out to every account of some organisational units, new ones included.

Parameters:
  Release:
    Description: What `retether package` printed. Its files must be in the code bucket of each Region.
    Type: String
    AllowedPattern: "[0-9a-f]{16}"
  OrganizationalUnits:
    Description: Their ids, or the root's, separated by commas.
    Type: String
    AllowedPattern: "[a-z0-9,-]+"
  Regions:
    Description: Separated by commas.
    Type: String
    AllowedPattern: "[a-z0-9,-]+"
  CallAs:
    Description: SELF in the management account, DELEGATED_ADMIN in a delegated administrator's.
    Type: String
    AllowedValues: [SELF, DELEGATED_ADMIN]
    Default: SELF
  ReadOnly:
    Description: Passed to each stack.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
  TakeBack:
    Description: Passed to each stack.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
  CreateTrail:
    Description: Passed to each stack. Leave it off if there is an organisation trail.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
  CreateDashboard:
    Description: Passed to each stack.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
  AlertEmail:
    Description: Passed to each stack. Each sends its own request for confirmation.
    Type: String
    Default: ""
  WriteTag:
    Description: Passed to each stack.
    Type: String
    Default: ""
  LogRetentionDays:
    Description: Passed to each stack.
    Type: Number
    AllowedValues: [7, 14, 30, 90, 180, 365]
    Default: 30
  WorkerMemory:
    Description: Passed to each stack. Some new accounts allow only 512.
    Type: Number
    AllowedValues: [512, 1024, 2048]
    Default: 1024
  FailureTolerance:
    Description: How many accounts may fail in one Region before the whole roll-out is undone.
    Type: Number
    MinValue: 0
    Default: 0

Resources:
  StackSet:
    Type: AWS::CloudFormation::StackSet
    Properties:
      StackSetName: retether
      PermissionModel: SERVICE_MANAGED
      CallAs: !Ref CallAs
      AutoDeployment: {Enabled: true, RetainStacksOnAccountRemoval: false}
      Capabilities: [CAPABILITY_IAM]
      TemplateURL: !Sub https://retether-code-${AWS::AccountId}-${AWS::Region}.s3.${AWS::Region}.${AWS::URLSuffix}/${Release}.json
      OperationPreferences:
        FailureToleranceCount: !Ref FailureTolerance
        RegionConcurrencyType: SEQUENTIAL
      Parameters:
        - {ParameterKey: CodeAccount, ParameterValue: !Ref AWS::AccountId}
        - {ParameterKey: ReadOnly, ParameterValue: !Ref ReadOnly}
        - {ParameterKey: TakeBack, ParameterValue: !Ref TakeBack}
        - {ParameterKey: CreateTrail, ParameterValue: !Ref CreateTrail}
        - {ParameterKey: CreateDashboard, ParameterValue: !Ref CreateDashboard}
        - {ParameterKey: AlertEmail, ParameterValue: !Ref AlertEmail}
        - {ParameterKey: WriteTag, ParameterValue: !Ref WriteTag}
        - {ParameterKey: LogRetentionDays, ParameterValue: !Ref LogRetentionDays}
        - {ParameterKey: WorkerMemory, ParameterValue: !Ref WorkerMemory}
      StackInstancesGroup:
        - DeploymentTargets:
            OrganizationalUnitIds: !Split [",", !Ref OrganizationalUnits]
          Regions: !Split [",", !Ref Regions]
