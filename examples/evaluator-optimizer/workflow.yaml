name: evaluator-optimizer
description: One agent revises and another judges, until the judge has no objection.
inputs:
  headline: {type: string}
steps:
  polish:
    repeat:
      until: ${{ result.data.objection == null }}
      max_rounds: 5
    steps:
      revise:
        skill: revise-headline
        data: "${{ round == 1 ? {'headline': inputs.headline} : previous.data }}"
      judge:
        skill: judge-headline
        needs: [revise]
        text: ${{ steps.revise.text }}
    output: ${{ steps.judge.data }}
output: ${{ steps.polish.data.headline }}
