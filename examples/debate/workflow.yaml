name: debate
description: Two sides argue at once, each answering the other's last round. Then a judge rules.
inputs:
  monthly_rent: {type: integer, minimum: 1}
  price: {type: integer, minimum: 1}
  months: {type: integer, minimum: 1}
steps:
  argue:
    repeat: {max_rounds: 2}
    steps:
      buy:
        skill: argue-to-buy
        data:
          deal: ${{ inputs }}
          rival: "${{ round == 1 ? null : previous.data.rent }}"
      rent:
        skill: argue-to-rent
        data:
          deal: ${{ inputs }}
          rival: "${{ round == 1 ? null : previous.data.buy }}"
    output:
      buy: ${{ steps.buy.data }}
      rent: ${{ steps.rent.data }}
  rule:
    skill: judge-debate
    needs: [argue]
    data: ${{ steps.argue.data }}
output: ${{ steps.rule.text }}
