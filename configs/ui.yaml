defaults:
  - common/quiet
  - _self_

port: 5000
browser: true # open the page once the server answers
