// What the page calls things.
export const WORDS = {
  one: "value",
  group: "kind",
  quality: "error",
  kappa: "Cohen's weighted kappa",
  colours: "The colour is your value, or else our guess.",
  choose: "type their value",
  sheet: "its value, 90% interval and status",
  check: "That measures the error, tests the intervals, and gives the mean of all the items.",
  shares: { title: "Mean", headings: ["Figure", "Value"], about: "The mean of all the items" },
  tabs: { estimated: "Estimated" },
  keys: [
    [["digits", "/"], "type the measurement, with its unit if you like"],
    [["Enter"], "save what you typed. No key accepts the guess"],
  ],
  otherLabels: [],
};
