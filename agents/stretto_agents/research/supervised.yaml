name: research-supervised
description: As research, with a lead who reads each round of findings and plans the next.
inputs:
  question: {type: string, minLength: 1, maxLength: 2000}
  sources: {type: files}
steps:
  research:
    skill: research-supervision
    why: Plan the next round of research, or none if the question is answered.
    plan: {max_steps: 8}
    skills: [source-research]
    repeat: {max_rounds: 3}
    data:
      question: ${{ inputs.question }}
      rounds: ${{ rounds.map(earlier, earlier.data) }}
    files: ${{ inputs.sources }}
    timeout: 10m
  write:
    needs: [research]
    repeat: {until: "${{ size(result.data.objections) == 0 }}", max_rounds: 2}
    steps:
      analyse:
        skill: findings-analysis
        why: Merge the findings, drop repeats and keep disagreements.
        data:
          question: ${{ inputs.question }}
          findings: ${{ steps.research.results.map(each, each.data) }}
          objections: "${{ round == 1 ? [] : previous.data.objections }}"
        timeout: 5m
      review:
        skill: quote-review
        why: Check each quote against its source, and write the report.
        needs: [analyse]
        data:
          question: ${{ inputs.question }}
          draft: ${{ steps.analyse.data }}
          may_send_back: ${{ round == 1 }}
        files:
          - ${{ inputs.sources.filter(file, steps.analyse.data.evidence.exists(cited, cited.source == file.name)) }}
          - ${{ steps.research.results.map(each, each.files) }}
        timeout: 5m
    output: ${{ steps.review.data }}
output: ${{ steps.write.data.findings }}
