// SPDX-License-Identifier: GPL-2.0-or-later
import js from "@eslint/js";

// The files of one viewer are plain scripts that share a scope, so tsc checks their names.
export default [
	js.configs.recommended,
	{
		files: ["**/*.js"],
		languageOptions: { ecmaVersion: 2022, sourceType: "script" },
		rules: {
			"no-undef": "off",
			"no-unused-vars": ["error", { vars: "local" }],
			eqeqeq: "error",
			"no-eval": "error",
			"no-var": "error",
			"prefer-const": "error",
			// Names and source text must never be parsed as markup.
			"no-restricted-properties": [
				"error",
				{ property: "innerHTML" },
				{ property: "outerHTML" },
				{ property: "insertAdjacentHTML" },
				{ object: "document", property: "write" },
			],
		},
	},
];
