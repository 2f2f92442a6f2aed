name: approval
description: A large payment waits for a person. If it is denied, the room is given back.
inputs:
  booking: {type: string}
  nights: {type: integer, minimum: 1}
steps:
  hold:
    skill: hold-room
    data: ${{ inputs }}
    undo:
      skill: release-room
      text: ${{ inputs.booking }}
  pay:
    skill: charge-card
    needs: [hold]
    data: ${{ steps.hold.data }}
    approve:
      when: ${{ steps.hold.data.dollars > 500 }}
      expires: 2d
output: ${{ steps.pay.text }}
