import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { ignores: ["app/**"], languageOptions: { globals: globals.node } },
  {
    files: ["app/**"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Names and reasons are text. Use dom.js." })),
      ],
      "no-restricted-globals": ["error", { name: "localStorage", message: "Nothing outlasts the tab." }],
    },
  },
];
