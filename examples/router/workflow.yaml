name: router
description: One agent chooses the specialist, from a fixed list.
inputs:
  question: {type: string}
steps:
  route:
    skill: choose-specialist
    text: ${{ inputs.question }}
  answer:
    needs: [route]
    skill: ${{ steps.route.text }}
    skills: [convert-miles, name-weekday]
    text: ${{ inputs.question }}
output: ${{ steps.answer.text }}
