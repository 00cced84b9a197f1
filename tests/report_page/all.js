// node tests/report_page/all.js runs every check of the report's page, in one browser.
import {after} from 'node:test';
import './changes.js';
import './figures.js';
import {finish} from './harness.js';
import './map.js';
import './transients.js';

after(finish);
