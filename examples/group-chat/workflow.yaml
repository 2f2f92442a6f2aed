name: group-chat
description: A chair picks the next speaker, and everyone sees the whole transcript.
inputs:
  hour: {type: integer, minimum: 0, maximum: 23}
steps:
  chat:
    repeat:
      until: ${{ result.data.agreed }}
      max_rounds: 12
    steps:
      chair:
        skill: pick-speaker
        data: &chat
          first: ${{ inputs.hour }}
          transcript: ${{ rounds.map(r, r.data) }}
      speak:
        needs: [chair]
        skill: ${{ steps.chair.text }}
        skills: [design-calendar, sales-calendar, support-calendar]
        conversation: meeting
        data: *chat
    output: ${{ steps.speak.data }}
output: ${{ join(steps.chat.results.map(r, r.data.speaker + ' says ' + r.data.words), '\n') }}
