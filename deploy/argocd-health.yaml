# Teaches Argo CD the health of a PolyPod and of a PolyPodSet:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
data:
  resource.customizations.health.polypod.io_PolyPod: |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the controller"}
    end
    local conditions = {}
    for _, condition in ipairs(obj.status.conditions) do
      conditions[condition.type] = condition
    end
    local ready, status = conditions.Ready, "Progressing"
    if ready.status == "True" then
      status = "Healthy"
    elseif conditions.Stalled.status == "True" or ready.reason == "OverBudget" then
      status = "Degraded"
    elseif ready.reason == "Paused" then
      status = "Suspended"
    end
    return {status = status, message = ready.message}
  resource.customizations.health.polypod.io_PolyPodSet: |
    local waiting = {status = "Progressing", message = "waiting for the controller"}
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return waiting
    end
    -- A restart is an annotation, which does not raise the generation.
    local annotations = obj.metadata.annotations or {}
    if (annotations["polypod.io/restartedAt"] or "") ~= (obj.status.restartedAt or "") then
      return waiting
    end
    local conditions = {}
    for _, condition in ipairs(obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, status = conditions.Ready, "Progressing"
    if ready == nil then
      return waiting
    elseif ready.status == "True" then
      status = "Healthy"
    elseif conditions.Stalled ~= nil and conditions.Stalled.status == "True" then
      status = "Degraded"
    elseif ready.reason == "Paused" or ready.reason == "ScaledToZero" or ready.reason == "WaitingForWindow" then
      status = "Suspended"
    end
    return {status = status, message = ready.message}
