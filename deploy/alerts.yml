groups:
  - name: stretto
    rules:
      - alert: StrettoDown
        expr: absent(stretto_active_runs)
        for: 2m
        labels: {severity: page}
        annotations: {summary: No coordinator is answering with its ledger in reach.}
      - alert: StrettoRunsFailing
        expr: >-
          sum by (workflow) (rate(stretto_runs_total{state="failed"}[15m]))
          / sum by (workflow) (rate(stretto_runs_total[15m])) > 0.1
        for: 15m
        labels: {severity: page}
        annotations: {summary: "More than a tenth of the runs of {{ $labels.workflow }} fail."}
      - alert: StrettoQueueGrowing
        expr: max(stretto_queued_runs) > 100
        for: 10m
        labels: {severity: page}
        annotations: {summary: Runs are waiting for room. Add a replica.}
      - alert: StrettoSkillStruggling
        expr: >-
          sum by (skill) (rate(stretto_attempts_total{outcome=~"transient|timeout|contract"}[15m]))
          / sum by (skill) (rate(stretto_attempts_total[15m])) > 0.25
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "A quarter of the attempts at {{ $labels.skill }} go wrong."}
      - alert: StrettoAgentUnhealthy
        expr: max(stretto_unhealthy_agents) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: A registered agent cannot be reached. See `stretto agents`.}
      - alert: StrettoQuestionUnanswered
        expr: max(stretto_oldest_question_seconds) > 86400
        labels: {severity: ticket}
        annotations: {summary: A run has waited for a person for more than a day.}
