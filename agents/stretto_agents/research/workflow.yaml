name: research
description: Answers a question from documents, with quotes that were checked against them.
inputs:
  question: {type: string, minLength: 1, maxLength: 2000}
  sources: {type: files}
steps:
  plan:
    skill: research-planning
    why: Split the question into lines of inquiry.
    data:
      question: ${{ inputs.question }}
  research:
    skill: source-research
    why: Find what the sources say on one line of inquiry.
    needs: [plan]
    for_each: ${{ steps.plan.data.inquiries }}
    data: ${{ item }}
    files: ${{ inputs.sources }}
    timeout: 10m
  analyse:
    skill: findings-analysis
    why: Merge the findings, drop repeats and keep disagreements.
    needs: [research]
    data:
      question: ${{ inputs.question }}
      findings: ${{ steps.research.data }}
  review:
    skill: quote-review
    why: Check each quote against its source, and write the report.
    needs: [analyse]
    data:
      question: ${{ inputs.question }}
      draft: ${{ steps.analyse.data }}
    files: ${{ inputs.sources.filter(file, steps.analyse.data.evidence.exists(cited, cited.source == file.name)) }}
output: ${{ steps.review.data }}
