# yaml-language-server: $schema=../docs/manifest.schema.json
# Reports when the Auto Scaling group is detached. With mode: enforce, attaches it again.
version: 1
mode: observe
target_groups:
  - name: web
    auto_scaling_groups: [web]
