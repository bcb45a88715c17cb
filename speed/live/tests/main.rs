mod rollup;
mod rules;
