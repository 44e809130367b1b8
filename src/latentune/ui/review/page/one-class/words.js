// What the page calls things.
export const WORDS = {
  one: "class",
  group: "class",
  quality: "accuracy",
  kappa: "Cohen's kappa",
  colours: "",
  choose: "choose a label",
  sheet: "its label, confidence and status",
  check: "That measures the accuracy, shows which guesses are sure, and corrects the classes' shares.",
  shares: { title: "Shares", headings: ["Class", "Share"], about: "Each class's share of the items" },
  /** The views that only some targets have, each with its tab's title. */
  tabs: { class: "Classes", unsure: "Unsure" },
  keys: [
    [["Enter"], "accept the guess"],
    [["Shift", "Enter"], "take the runner-up"],
    [["1 to 0"], "choose that class"],
    [["letters", "/"], "type a class's name, or a new one; ↓ completes it"],
  ],
  /** Labels that name no class. */
  otherLabels: [],
};

export const namesIn = (label) => [label];
