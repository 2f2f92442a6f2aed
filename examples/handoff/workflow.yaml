name: handoff
description: Each agent settles the case, or hands it on with what the customer has already said.
inputs:
  complaint: {type: string}
steps:
  desk:
    skill: "${{ round == 1 ? 'front-desk' : previous.data.hand_to }}"
    skills: [front-desk, repair-desk, returns-desk]
    repeat:
      until: ${{ result.data.hand_to == null }}
      max_rounds: 4
    data:
      complaint: ${{ inputs.complaint }}
      answers: ${{ flatten(rounds.map(r, r.answers)) }}
output: ${{ steps.desk.data.reply }}
