name: supervisor
description: A supervisor plans steps, looks at their results, and plans again until it is done.
inputs:
  number: {type: integer, minimum: 2, maximum: 1000000}
steps:
  work:
    skill: plan-factoring
    skills: [split-number]
    plan: {max_steps: 20}
    repeat: {max_rounds: 8}
    data:
      number: ${{ inputs.number }}
      splits: ${{ flatten(rounds.map(r, r.data)) }}
  report:
    skill: report-factors
    needs: [work]
    data:
      number: ${{ inputs.number }}
      splits: ${{ flatten(steps.work.results.filter(r, r.data != null).map(r, r.data)) }}
output: ${{ steps.report.text }}
