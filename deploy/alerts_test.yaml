# Run by "promtool test rules". Each alert has a series that must fire it and
# one that must not.
rule_files: [chart/files/alerts.yaml, chart/files/release-alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: 'up{job="polypod", instance="down"}', values: 0x60}
  - {series: 'up{job="polypod", instance="upgraded"}', values: 1x38 0 0 1x20}
  - {series: 'up{job="polypod-controller"}', values: 1x60}
  - {series: 'up{job="other", instance="down"}', values: 0x60}
  - {series: 'polypod_runtime_connected{instance="never", interface="cri"}', values: 0x60}
  - {series: 'polypod_runtime_connected{instance="lost", interface="nri"}', values: 1x10 0x50}
  - {series: 'polypod_runtime_connected{instance="old", interface="nri"}', values: 0x60}
  - {series: 'polypod_runtime_stop_wait_seconds{instance="waiting"}', values: 0+60x60}
  - {series: 'polypod_runtime_stop_wait_seconds{instance="restarted"}', values: 0x38 0+60x22}
  - {series: 'polypod_runtime_frozen_seconds{instance="frozen"}', values: 0x38 0+60x22}
  - {series: 'polypod_runtime_frozen_seconds{instance="registering"}', values: 0x39 3 0x20}
  - {series: 'polypod_condition{polypod="bad", condition="OverBudget"}', values: 1x60}
  - {series: 'polypod_condition{polypod="good", condition="OverBudget"}', values: 0x60}
  - {series: 'polypod_condition{polypod="bad", condition="Ready"}', values: 0x60}
  - {series: 'polypod_condition{polypod="starting", condition="Ready"}', values: 1x35 0x25}
  - {series: 'polypod_condition{polypod="bad", condition="Placed"}', values: 0x60}
  - {series: 'polypod_condition{polypod="good", condition="Placed"}', values: 1x60}
  - {series: 'polypod_version_deferred{polypod="bad"}', values: 1x60}
  - {series: 'polypod_version_deferred{polypod="collecting"}', values: 0x30 1x30}
  - {series: 'polypod_version_oom_kills_total{polypod="bad"}', values: 0x35 1x25}
  - {series: 'polypod_version_oom_kills_total{polypod="mended"}', values: 0x5 1x55}
  - {series: 'polypod_step_open_seconds{polypod="bad"}', values: 0+60x60}
  - {series: 'polypod_step_open_seconds{polypod="good"}', values: 0x30 0+60x30}
  - {series: 'polypod_drifts_total{polypod="bad"}', values: 0+1x60}
  - {series: 'polypod_drifts_total{polypod="once"}', values: 0x30 1x30}
  promql_expr_test:
  - expr: count by (alertname, instance, polypod) (ALERTS{alertstate="firing"})
    eval_time: 40m
    exp_samples:
    - {labels: '{alertname="PolyPodAgentDown", instance="down"}', value: 1}
    - {labels: '{alertname="PolyPodRuntimeDisconnected", instance="never"}', value: 1}
    - {labels: '{alertname="PolyPodRuntimeDisconnected", instance="lost"}', value: 1}
    - {labels: '{alertname="PolyPodAgentWaiting", instance="waiting"}', value: 1}
    - {labels: '{alertname="PolyPodRuntimeFrozen", instance="frozen"}', value: 1}
    - {labels: '{alertname="PolyPodOverBudget", polypod="bad"}', value: 1}
    - {labels: '{alertname="PolyPodNotReady", polypod="bad"}', value: 1}
    - {labels: '{alertname="PolyPodUnplaced", polypod="bad"}', value: 1}
    - {labels: '{alertname="PolyPodShrinkDeferred", polypod="bad"}', value: 1}
    - {labels: '{alertname="PolyPodOOMKilled", polypod="bad"}', value: 1}
    - {labels: '{alertname="PolyPodStepStuck", polypod="bad"}', value: 1}
    - {labels: '{alertname="PolyPodDrifting", polypod="bad"}', value: 1}
# The controller's alerts.
- interval: 1m
  input_series:
  - {series: 'polypod_release_condition{instance="a", name="infeasible", condition="Stalled", status="True", reason="Infeasible"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="invalid", condition="Stalled", status="True", reason="InvalidSpec"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="mended", condition="Stalled", status="True", reason="Infeasible"}', values: 1x30 stale}
  - {series: 'polypod_release_condition{instance="a", name="well", condition="Stalled", status="False", reason="NotStalled"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="late", condition="Stalled", status="True", reason="ProgressDeadlineExceeded"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="paused", condition="Ready", status="False", reason="Paused"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="back", condition="Stalled", status="True", reason="RolledBack"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="rolling-back", condition="Stalled", status="True", reason="CheckFailed"}', values: _x36 1x24}
  # The leader changes five minutes before the rules are read.
  - {series: 'polypod_release_condition{instance="a", name="held", condition="Stalled", status="True", reason="CheckFailed"}', values: 1x35 stale}
  - {series: 'polypod_release_condition{instance="b", name="held", condition="Stalled", status="True", reason="CheckFailed"}', values: _x36 1x24}
  - {series: 'polypod_release_condition{instance="a", name="down", condition="Available", status="False", reason="ReplicaNotReady"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="idle", condition="Available", status="False", reason="ScaledToZero"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="full", condition="Releasable", status="False", reason="NoRoomForRelease"}', values: 1x60}
  - {series: 'polypod_release_condition{instance="a", name="well", condition="Releasable", status="True", reason="ReleaseFits"}', values: 1x60}
  - {series: 'polypod_release_held_evictions{name="blocking"}', values: 1x60}
  - {series: 'polypod_release_held_evictions{name="moving"}', values: 0x38 1x22}
  - {series: 'up{job="polypod-controller", instance="a"}', values: 1x35 0x25}
  - {series: 'up{job="polypod-controller", instance="b"}', values: 1x45 0x15}
  promql_expr_test:
  - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
    eval_time: 40m
    exp_samples:
    - {labels: '{alertname="PolyPodReleaseRefused", name="infeasible"}', value: 1}
    - {labels: '{alertname="PolyPodReleaseRefused", name="invalid"}', value: 1}
    - {labels: '{alertname="PolyPodReleaseStuck", name="late"}', value: 1}
    - {labels: '{alertname="PolyPodReleaseRolledBack", name="back"}', value: 1}
    - {labels: '{alertname="PolyPodFailedRevisionHasUsers", name="held"}', value: 1}
    - {labels: '{alertname="PolyPodSetUnavailable", name="down"}', value: 1}
    - {labels: '{alertname="PolyPodNoRoomForRelease", name="full"}', value: 1}
    - {labels: '{alertname="PolyPodEvictionHeld", name="blocking"}', value: 1}
  - expr: count(ALERTS{alertstate="firing", alertname="PolyPodControllerDown"})
    eval_time: 55m
    exp_samples: [{labels: '{}', value: 1}]
