// What the page calls things.
export const NONE = "none";

export const WORDS = {
  one: "code",
  group: "code",
  quality: "F1",
  kappa: "Cohen's pooled kappa",
  colours: "A dot has the colour of its rarest code, or else is grey.",
  choose: "choose a code to add",
  sheet: "its codes, status and each code's probability",
  check: "That measures the F1, shows which guesses are sure, and corrects the codes' shares.",
  shares: { title: "Shares", headings: ["Code", "Share"], about: "The share of the items that have each code" },
  tabs: { class: "Codes", unsure: "Unsure" },
  keys: [
    [["1 to 0"], "turn that code on or off; among many items, add it"],
    [["letters", "/"], "the same by a code's name, or a new one; ↓ completes it"],
    [["Enter"], "save the codes that are on"],
    [["-"], "none applies; among many items, remove the code that you choose next"],
  ],
  otherLabels: [NONE],
};

export const namesIn = (label) => (!label || label === NONE ? [] : label.split(";"));
