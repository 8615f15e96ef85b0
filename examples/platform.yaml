# yaml-language-server: $schema=../docs/manifest.schema.json
# One team's groups, with every kind of link.
version: 1
mode: enforce
owner: platform team
callers:
  # This role runs Terraform to take instances out on purpose, so its removals are held.
  leave: ["arn:aws:sts::*:assumed-role/rolling-deploy/*"]
  # This playbook only ever drops links by accident. Unlisted, its removals would be held too.
  restore: ["arn:aws:sts::*:assumed-role/provisioning-playbook/*"]

target_groups:
  # The ASG is replaced on each release, and keeps its prefix.
  - name: api
    auto_scaling_groups:
      - name_prefix: api-2

  - name: ingress-http
    auto_scaling_groups: &ingress-nodes
      - tags: {"eks:cluster-name": main, "eks:nodegroup-name": ingress}
  - name: ingress-https
    auto_scaling_groups: *ingress-nodes

  - name: waf
    settle_seconds: 60
    targets:
      - i-0123456789abcdef0
      - {id: i-0123456789abcdef0, port: 81}

  - name: on-premises
    targets:
      - {id: 172.30.4.7, port: 443, availability_zone: all}

  - name: dual-stack
    targets: ["2001:db8::7"]

  - name: thumbnails
    mode: observe
    targets: ["arn:aws:lambda:eu-west-1:012345678901:function:thumbnails:live"]

  - name: static-address
    targets:
      - arn:aws:elasticloadbalancing:eu-west-1:012345678901:loadbalancer/app/api/50dc6c495c0c9188

classic_load_balancers:
  - name: scheduler
    auto_scaling_groups: [scheduler-clients]
    targets: [i-0fedcba9876543210]
