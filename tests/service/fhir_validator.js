// Answers each line of JSON on stdin with a line that lists what npm's `fhir` package finds wrong with it.
const { Fhir } = require("fhir");

const fhir = new Fhir();
require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { messages } = fhir.validate(JSON.parse(line), { errorOnUnexpected: true });
    console.log(JSON.stringify(messages.filter(({ severity }) => ["error", "fatal"].includes(severity))));
  });
