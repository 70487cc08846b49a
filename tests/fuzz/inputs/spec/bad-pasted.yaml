data: d
outputs: {a: {from: “x”}
```
